"""Numbers, messages and templates, as the terminal, the reports and the console all need them."""
