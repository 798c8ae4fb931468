def main() -> None:
    from adjudge.cli import run

    run()


if __name__ == "__main__":
    main()
