"""Speed and memory measurements. Run them on an idle machine: python -m benchmarks.<name>"""
