"""Times `impl`'s public calls beside the frameworks, and beside the memory's limit."""
