"""The settings of each stage, and the parameters of each flow."""
