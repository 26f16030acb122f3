"""Find the installed packs, register what they declare, and open and close them."""
