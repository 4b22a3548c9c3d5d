"""The HTTP API. A request passes gateway.py, then a route, then siren_service.serving."""
