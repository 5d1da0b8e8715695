#!/bin/sh
# Installs or upgrades the head on Raspberry Pi OS. The journal, models and reference are kept.
set -eu
cd "$(dirname "$0")"

id milkspec >/dev/null 2>&1 || useradd --system --home-dir /opt/milkspec milkspec
raspi-config nonint do_i2c 0
# The bus runs at 100 kHz unless told otherwise. This takes effect at the next boot.
config=/boot/firmware/config.txt
[ ! -f $config ] || grep -q '^dtparam=i2c_arm_baudrate' $config ||
    printf '\n[all]\ndtparam=i2c_arm_baudrate=400000\n' >>$config
sh uart.sh
install -d /opt/milkspec
install -d -o milkspec -m 700 /opt/milkspec/data
install -o milkspec -m 400 settings.json /opt/milkspec/
rm -rf /opt/milkspec/milkspec_head
cp -r milkspec_head /opt/milkspec/
chmod -R a+rX /opt/milkspec/milkspec_head

# gpiozero and its back end come with the system.
python3 -m venv --system-site-packages /opt/milkspec/venv
/opt/milkspec/venv/bin/pip install --quiet 'paho-mqtt>=2.1,<3' pyserial smbus2

install -m 644 milkspec-head.service /etc/systemd/system/
systemctl daemon-reload
systemctl enable milkspec-head
sync
systemctl restart milkspec-head
