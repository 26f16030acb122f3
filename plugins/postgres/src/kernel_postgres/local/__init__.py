"""What is on this machine: the files of a shared folder, and what is known of them."""
