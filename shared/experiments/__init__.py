"""An experiment, with or without a server: its request, plan, tuning, folder and reports."""
