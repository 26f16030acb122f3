from loader_support import constant_url, site, tracker, tracker_server

__all__ = ["constant_url", "site", "tracker", "tracker_server"]
