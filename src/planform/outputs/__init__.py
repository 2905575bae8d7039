"""Result files and tables. They take and give rows of plain columns, so they lie beneath `Detections`."""
