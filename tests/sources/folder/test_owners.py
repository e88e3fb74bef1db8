import pytest

from busdata.sources.folder.owners import owners_in_paths


@pytest.mark.parametrize(
    "form",
    [
        "{id}_{view}_09301{n}",
        "{id}_LAP_{n}",
        "{id}_L_AP_vol{n}",
        "{id}_{view[0]}_AP",
        "{id}_2023011{n}_{view}",
        "2023011{n}_{id}_{view}",
        "{id}_visit{n}_{view}",
        "{view}_{id}",
        "2023011{n}/{id}_LAP",
        "2023-01-1{n}/{id}/LAP",
        "{id}/2023011{n}/LAP",
        "{id}/visit{n}/LAP",
        "{id}/Study {n}/scan{n}_{view}",
        "{id}/{view}_{n}",
        "{id}/{n}_{view}",
        "batch{n}/{id}/{view}",
        "export/benign/{id}/{view}",
    ],
)
@pytest.mark.parametrize("ids", [("P03", "P04"), ("Doe_Jane", "Roe_Mary"), ("0044719", "0055820")])
def test_a_patient_s_views_have_one_owner(form, ids):
    views = {form.format(id=one, view=view, n=n): (one,) for one in ids for n, view in enumerate(("LAP", "RAP"), 1)}
    assert owners_in_paths(views) == views


@pytest.mark.parametrize(
    "owners",
    [
        {"b2/P03/LAP": ("P03",), "b2/P04/LAP": ("P04",), "E1/P03_RAP": ("P03",)},
        {"Doe/case1/LAP": ("case1", "Doe"), "0044719/case02/LAP": ("case02", "0044719")},
        {"0044719_A71_LAP": ("0044719",), "0044719_A95_RAP": ("0044719",)},
        {"20230111/P01": ("P01",), "20230711/P01": ("P01",), "20230711/P02": ("P02",)},
        {"Doe/20230101/LAP": ("Doe",), "Doe/20240101/LAP": ("Doe",)},
        {"20130415/LAP": ("20130415",), "20130415/RAP": ("20130415",), "20130416/LAP": ("20130416",)},
        {"Doe/001_LAP": ("001", "Doe"), "Doe/002_RAP": ("002", "Doe"), "Roe/LAP": ("Roe",)},
        {f"{maker}/{maker}{n:03}_LAP": (f"{maker}{n:03}",) for maker in ("GE", "Acme") for n in range(9)},
    ],
)
def test_folders_that_may_or_may_not_be_patients(owners):
    assert owners_in_paths(owners) == owners
