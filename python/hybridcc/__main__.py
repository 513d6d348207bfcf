from hybridcc.cli.main import main

main()
