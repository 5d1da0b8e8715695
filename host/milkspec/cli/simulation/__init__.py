"""Commands for trying milkspec without hardware."""
