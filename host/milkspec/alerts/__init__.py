"""The supplier screen at work in a centre: on its records, towards its heads, and over MQTT."""
