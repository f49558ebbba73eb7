from promptablate.cli import main

main()
