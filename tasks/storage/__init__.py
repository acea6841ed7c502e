"""Where results are kept, and what may replace them."""
