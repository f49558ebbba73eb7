"""The report's figures, each as SVG and PNG."""
