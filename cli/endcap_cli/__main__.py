"""`python -m endcap_cli` is `endcap`."""

from endcap_cli.main import main

if __name__ == "__main__":
    main()
