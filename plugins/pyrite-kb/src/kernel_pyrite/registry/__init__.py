"""What is served: finding, starting and configuring knowledge bases, and the types that packs add."""
