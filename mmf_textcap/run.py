"""`python -m mmf_textcap.run` is `mmf_run`, for when another MMF owns that script."""

from mmf_textcap.plugin.launcher import run

if __name__ == "__main__":
    run()
