"""Exam papers in, question files out.

A PDF gives `pages`; `booklet` drops their furniture and cuts them into columns; `shapes`, `grids`
and `layout` turn a column's ink into `lines`; `sections` deals the lines out to questions;
`prose`, `choices` and `questions` write each one, and `checks` refuses any that is incomplete.
"""
