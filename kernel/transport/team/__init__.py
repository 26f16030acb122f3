"""What a team server has beyond one client's server: workers, limits, a log and metrics."""
