"""Pictures and templates."""
