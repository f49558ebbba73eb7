"""Did this prompt change really help, or is it small-sample noise?"""
