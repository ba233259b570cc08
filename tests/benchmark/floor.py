"""Reads lists as the scan does, four at a time and in compressed pages, and throws them away."""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import urllib3


def main(server, ca_file, token, lists):
    pool = urllib3.PoolManager(ca_certs=ca_file, maxsize=4)

    def read(entry):
        (url, accept), following = entry, ""
        headers = {"Authorization": f"Bearer {token}", "Accept": accept, "Accept-Encoding": "gzip"}
        while True:
            page = pool.request("GET", server + url + following, headers=headers)
            assert page.status == 200, url
            found = re.search(rb'"continue":"([^"]+)"', page.data[:1000] + page.data[-1000:])
            if not found:
                return
            following = f"&continue={quote(found[1])}"

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(read, lists))


if __name__ == "__main__":
    main(**json.loads(Path(sys.argv[1]).read_text()))
