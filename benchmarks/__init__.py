"""Speed and memory, as ratios within one run. Each topic is a module with `measure(home)`."""
