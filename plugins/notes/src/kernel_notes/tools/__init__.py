"""The tools. `declarations` has their signatures, and the other modules their replies."""
