"""Which knowledge bases are served, and starting or configuring one."""
