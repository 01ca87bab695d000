"""This package reads recorded files: Kineto traces and Tracy reports. It never imports torch."""
