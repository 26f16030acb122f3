from loader_support import site, tracker, tracker_server

__all__ = ["site", "tracker", "tracker_server"]
