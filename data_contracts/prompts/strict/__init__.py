"""The parts of the strict reading, which takes all of a prompt or names what it cannot take."""
