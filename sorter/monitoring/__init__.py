"""Many machines on one screen: Prometheus and MQTT."""
