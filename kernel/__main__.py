from kernel.cli.main import main

main()
