"""The list of models, jobs and errors, as a person at a browser meets them."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.support.data import slow_body

PHONE = {"width": 360, "height": 300}


@contextmanager
def running_job(api, name):
    job = api.submit(slow_body(name=name))
    try:
        yield job
    finally:
        api.post(f"/jobs/{job}/cancel")


def test_the_list_refreshes_in_place_on_a_phone_and_keeps_a_cancelled_job(api, page):
    name = "n" * 64
    page.set_viewport_size(PHONE)
    with running_job(api, name):
        page.goto(api.url)
        page.evaluate("scrollTo(0, 150)")
        top = page.locator("h1").bounding_box()["y"]
    expect(page.locator("#jobs tr", has_text=name)).to_contain_text(
        "cancelled", timeout=60_000
    )
    assert page.locator("h1").bounding_box()["y"] == top < 0
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]

    page.get_by_role("link", name=name).click()
    expect(page.locator("h1")).to_have_text(f"Training {name}: cancelled")
    expect(page.locator("#reading")).to_contain_text("case (200)")
    page.get_by_role("link", name="Home").click()
    expect(page.locator("h1")).to_have_text("protolvq")


@pytest.mark.parametrize(
    "path", ["/models/absent/report.html", "/jobs/<b>x", "/no/such/route/", "/a%2Fb"]
)
def test_an_error_is_a_page_with_a_link_home_and_stays_json_for_programs(
    api, page, path
):
    problem = api.get(path).json()
    assert page.goto(api.url + path).status == problem["status"] == 404
    assert problem["detail"] in page.inner_text("body")
    page.get_by_role("link", name="Home").click()
    expect(page).to_have_url(f"{api.url}/")


@pytest.mark.parametrize(
    "accept",
    [
        "*/*",
        "application/json, text/html",
        "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2",
    ],
)
def test_programs_get_json(api, accept):
    assert (
        api.get("/jobs/absent", headers={"Accept": accept}).headers["content-type"]
        == "application/problem+json"
    )
    assert (
        api.get("/v2/models/absent", headers={"Accept": accept}).headers["content-type"]
        == "application/json"
    )


def test_a_page_past_the_end_leads_back(api, page):
    page.goto(f"{api.url}/?offset=5000")
    assert "past the end" in page.inner_text("main")
    page.get_by_role("link", name="Newest models").click()
    expect(page.locator("#models")).to_be_visible()


def open_operation(page, path):
    operation = page.locator(".opblock-post", has=page.locator(f'[data-path="{path}"]'))
    operation.locator(".opblock-summary-control").click()
    operation.get_by_role("button", name="Try it out").click()
    return operation


def execute(page, operation):
    with page.expect_response(
        lambda response: response.request.method == "POST"
    ) as sent:
        operation.get_by_role("button", name="Execute").click()
    assert sent.value.ok, sent.value.text()
    reply = sent.value.json()
    operation.locator(".opblock-summary-control").click()
    return reply


def test_the_docs_train_their_example_ask_it_over_v2_and_upload_with_parts_left_empty(
    api, page, tmp_path
):
    page.set_default_timeout(90_000)
    page.goto(f"{api.url}/docs")
    api.finish(execute(page, open_operation(page, "/train"))["id"])
    assert execute(page, open_operation(page, "/v2/models/{name}/infer"))["outputs"][0][
        "data"
    ] == ["target"]

    (tmp_path / "new.csv").write_text("id,s1,s2,s3,s4\nnew,0.8,0.7,0.1,0.2\n")
    upload = open_operation(page, "/predict")
    upload.get_by_label("Request content type").select_option("multipart/form-data")
    upload.locator(
        '[data-property-name="dissimilarities"] input[type=file]'
    ).set_input_files(tmp_path / "new.csv")
    assert [
        (each["id"], each["label"]) for each in execute(page, upload)["predictions"]
    ] == [("new", "clutter")]
