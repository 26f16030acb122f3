"""Settings from flags, variables and kernel.toml, and the kernel's own."""
