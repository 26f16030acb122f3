"""Any field as something to filter, sort and count by."""
