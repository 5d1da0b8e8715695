"""Commands that set up a head or talk to one."""
