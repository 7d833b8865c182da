"""`python -m mmf_textcap.predict` is `mmf_predict`, for when another MMF owns that script."""

from mmf_textcap.plugin.launcher import predict

if __name__ == "__main__":
    predict()
