"""Changes to entries. All go through `Edit`, on the kit's transaction."""
