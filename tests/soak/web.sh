# shellcheck shell=bash
# Drives the dashboard in headless Chromium. With TUNERD_SCREENSHOTS=FOLDER, it leaves a picture of
# each page there: light, dark, and at a phone's width.

need chromium-headless-shell
quietly ninja -C build "${programs[@]:?}"
TUNERD_TEST_BUILD=$PWD/build tests/support/with-postgres python3 -B tests/web/dashboard.py
