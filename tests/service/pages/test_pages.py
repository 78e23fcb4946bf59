from tests.support.data import vector_body

HOSTILE = "<script>document.title='run'</script>$\\frac$"


def test_pages_work_in_a_browser_with_a_key_load_nothing_foreign_and_show_text_as_text(
    local_site, browser
):
    key = local_site.key("train")["Authorization"].split()[1]
    lesser_key = local_site.key("predict")["Authorization"].split()[1]
    api = local_site.serve_inline()
    api.headers["Authorization"] = f"Bearer {key}"
    hostile = {
        "labels": [HOSTILE, "_b\x07"] * 30,
        "positive_class": HOSTILE,
        "feature_names": [HOSTILE, "b", "c", "d"],
    }
    api.train(vector_body(name="fuzzy", algorithm="fsnpc-r", **hostile))
    api.train(
        vector_body(
            name="median",
            algorithm="median-glvq",
            ids=[f"{HOSTILE}{i}" for i in range(60)],
            **hostile,
        )
    )

    page = browser.new_context().new_page()
    requested, errors = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", errors.append)
    page.goto(api.url)
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Sign out").wait_for()
    for name, images in (("fuzzy", 7), ("median", 6)):
        page.goto(api.url)
        page.get_by_role("link", name=f"Report of {name}:1").click()
        page.wait_for_url("**/report.html")
        assert page.title() == f"{name}:1: report"
        assert page.locator("script").count() == 0
        assert HOSTILE in page.locator("#prototypes").inner_text()
        assert (
            f"{api.ok('GET', f'/models/{name}/report')['auroc']['value']:.3f}"
            in page.locator(".cards").inner_text()
        )
        drawn = page.evaluate(
            "[...document.images].map(image => image.naturalWidth > 0)"
        )
        assert all(drawn)
        assert len(drawn) >= images
    assert page.pdf().startswith(b"%PDF")
    page.goto(f"{api.url}/docs")
    page.get_by_text("/predict", exact=True).wait_for()
    assert errors == []
    assert all(url.startswith((api.url, "data:")) for url in requested)

    cohort = {
        "vectors": vector_body(seed=1)["vectors"],
        "labels": hostile["labels"],
        "save_as": "second-site",
    }
    api.ok("POST", "/models/fuzzy/evaluate", json=cohort)
    assert "second-site" in api.get("/models/fuzzy/report.html").text
    api.headers["Authorization"] = f"Bearer {lesser_key}"
    assert "second-site" not in api.get("/models/fuzzy/report.html").text
    assert api.get("/models/fuzzy/evaluations/second-site.html").status_code == 403
    del api.headers["Authorization"]
    refusal = api.get("/", headers={"Accept": "text/html"})
    assert (refusal.status_code, "API key" in refusal.text) == (401, True)
