#!/bin/sh
# Gives the head the serial port on pins 14 and 15, if its settings name that port.
set -eu
cd "$(dirname "$0")"

if grep -Eq '"/dev/(serial0|ttyAMA0|ttyS0)"' settings.json; then
    raspi-config nonint do_serial_hw 0
    # A login prompt there would answer the sensor, and take its replies.
    raspi-config nonint do_serial_cons 1
    echo "The serial port is set up. Restart the Pi once to use it: sudo reboot"
fi
