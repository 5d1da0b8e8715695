"""The two brokers that milkspec can provide: one in this process, and a secured Mosquitto."""
