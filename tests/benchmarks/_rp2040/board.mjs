// An RP2040 in rp2040js, which runs only when told to: node board.mjs BOOT_ROM FLASH
// Each line of standard input is an order, and each line of standard output an event, in JSON.
import { readFileSync, readSync, writeFileSync, writeSync } from "node:fs";
import { GPIOPinState, I2CMode, Simulator, USBCDC } from "rp2040js";

const FLASH_BYTES = 2 << 20;
const XIP_BASE = 0x10000000;
// Typical for the Pico W's flash chip, a W25Q16JV.
const ERASE_NS_PER_BYTE = 45e6 / 4096;
const PROGRAM_NS_PER_BYTE = 0.4e6 / 256;

const [romFile, flashFile] = process.argv.slice(2);
const { rp2040: mcu, clock } = new Simulator();
const { core } = mcu;
mcu.loadBootrom(new Uint32Array(Uint8Array.from(readFileSync(romFile)).buffer));
mcu.flash.set(readFileSync(flashFile));
mcu.logger = { debug() {}, info() {}, warn() {}, error() {} };
core.PC = XIP_BASE;

const input = Buffer.alloc(1 << 20);
function receive() {
    let end = 0;
    do {
        const count = readSync(0, input, end, input.length - end);
        if (count === 0) return null;
        end += count;
    } while (input[end - 1] !== 10);
    return JSON.parse(input.toString("latin1", 0, end));
}

function send(event, fields = {}) {
    writeSync(1, JSON.stringify({ event, us: Math.floor(clock.micros), ...fields }) + "\n");
}

// rp2040js has no flash chip, so the boot ROM's two functions that write to it are done here.
function romFunction(code) {
    let entry = mcu.readUint16(0x14);
    while (mcu.readUint16(entry) !== Buffer.from(code).readUInt16LE()) entry += 4;
    return mcu.readUint16(entry + 2) & ~1;
}
const [ERASE, PROGRAM] = [romFunction("RE"), romFunction("RP")];

function writeFlash() {
    const [offset, second, third] = core.registers;
    if (core.PC === ERASE) {
        mcu.flash.fill(0xff, offset, offset + second);
        clock.tick(second * ERASE_NS_PER_BYTE);
    } else {
        for (let i = 0; i < third; i++) mcu.flash[offset + i] &= mcu.readUint8(second + i);
        clock.tick(third * PROGRAM_NS_PER_BYTE);
    }
    core.PC = core.LR & ~1;
}

const [i2c] = mcu.i2c;
let address, written;
function transfer(complete) {
    send("i2c", { address, written });
    const answer = receive();
    clock.createAlarm(() => complete(answer.value)).schedule(answer.took_us * 1000);
}
i2c.onConnect = (target, mode) => {
    address = target;
    if (mode === I2CMode.Write) written = [];
    i2c.completeConnect(true);
};
i2c.onWriteByte = (byte) => {
    if (written.push(byte) === 1) i2c.completeWrite(true);
    else transfer((value) => i2c.completeWrite(value !== null));
};
i2c.onReadByte = () =>
    transfer((value) => (value === null ? i2c.completeWrite(false) : i2c.completeRead(value)));

mcu.gpio.forEach((pin, number) => {
    pin.setInputValue(true);
    pin.addListener((state) => send("pin", { number, high: state === GPIOPinState.High }));
});

const usb = new USBCDC(mcu.usbCtrl);
const unsent = [];
let awaitedRead = null;
// A host sends nothing until it has something. rp2040js would send empty packets without pause.
const answerRead = mcu.usbCtrl.onEndpointRead;
function feedUsb() {
    while (unsent.length && !usb.txFIFO.full) usb.sendSerialByte(unsent.shift());
    if (awaitedRead && !usb.txFIFO.empty) {
        answerRead(...awaitedRead);
        awaitedRead = null;
    }
}
mcu.usbCtrl.onEndpointRead = (...read) => {
    if (read[0] !== 0) awaitedRead = read;
    feedUsb();
};
usb.onSerialData = (bytes) => send("usb", { bytes: [...bytes] });

function runUntil(endNs) {
    while (clock.nanos < endNs) {
        if (core.waiting) {
            clock.tick(Math.min(clock.nanosToNextAlarm || Infinity, endNs - clock.nanos));
            if (clock.nanosToNextAlarm === 0) clock.tick(0);
        } else if (core.PC === ERASE || core.PC === PROGRAM) {
            writeFlash();
        } else {
            clock.tick((core.executeInstruction() * 1e9) / mcu.clkSys);
        }
    }
}

for (let order; (order = receive()); send("done")) {
    unsent.push(...(order.usb ?? []));
    feedUsb();
    if (order.pin) mcu.gpio[order.pin.number].setInputValue(order.pin.high);
    runUntil(clock.nanos + (order.run_us ?? 0) * 1000);
}
writeFileSync(flashFile, mcu.flash.subarray(0, FLASH_BYTES));
