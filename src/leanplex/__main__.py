from leanplex.cli.main import main

main()
