"""What a suite is: its ranges, its rows' classes and levels, and the task that it sets."""
