import shutil

from support.pretrained import save_model

ON_IMAGES = {"data.source": "images.npz", "data.tasks": 2}


def test_the_plan_settles_the_size_and_refuses_wrong_names_sizes_and_places(api, tmp_path):
    def plan(backbone, **more):
        values = ON_IMAGES | {"model.backbone": backbone} | {f"data.{key}": value for key, value in more.items()}
        return api.post("/experiments/plan", json={"preset": "pretrained", "set": values}).json()

    save_model(tmp_path / "data" / "weights" / "tiny", size=12)
    shutil.copytree(tmp_path / "data" / "weights" / "tiny", tmp_path / "outside")
    (tmp_path / "data" / "link").symlink_to(tmp_path / "outside")
    assert f"model.backbone={tmp_path}/data/weights/tiny" in plan("weights/tiny")["runs"][0]["command"]
    for refused, field, words in [
        (plan("weights/tiny", size=14), "data.size", "Use its own size, 12, or 16"),
        (plan("weights/none"), "model.backbone", "no file or folder in the data root"),
        (plan("timm/resnet81"), "model.backbone", "Did you mean"),
        (plan("small-cnn"), "data.size", "no size of its own"),
        (plan("run/../data"), "model.backbone", "use one of"),
        *((plan(name), "model.backbone", "data root") for name in ("../outside", str(tmp_path / "outside"), "./link")),
    ]:
        assert [(problem["field"], words in problem["message"]) for problem in refused["problems"]] == [(field, True)]
    request = {"preset": "pretrained", "set": ON_IMAGES | {"model.backbone": "./weights/tiny"}}
    (run,) = api.post("/experiments", json=request).json()["runs"]
    assert api.get(f"/runs/{run['id']}").json()["spec"]["data"]["size"] == 12
