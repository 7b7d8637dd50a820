"""Times `impl`'s public calls beside the frameworks, and beside the bandwidth limit."""
