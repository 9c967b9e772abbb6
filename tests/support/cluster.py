"""A server whose workers share nothing with it but PostgreSQL, Redis and an S3 server."""

import shutil

import httpx

from support.deployment import Deployment, command
from support.faults import Injector
from support.programs import free_port, listening, wait_for


class Cluster(Deployment):
    """Each worker has an empty home of its own, named after it, and may not look into the server's."""

    def __init__(self, folder, s3, postgres, **environment):
        self.s3, self.injector = s3, Injector(folder)
        urls = {"RETENTIA_STORAGE_URL": s3.url, "RETENTIA_DATABASE_URL": postgres.new_database()}
        own = {"RETENTIA_LEASE_SECONDS": "5", "HF_HUB_CACHE": str(folder / "home" / "hub")}
        super().__init__(folder, **urls, **own, **s3.credentials, **self.injector.environment, **environment)
        self.start_redis()

    def start_machine(self, name):
        own = {"RETENTIA_HOME": str(self.folder / name), "HF_HUB_CACHE": str(self.folder / name / "hub")}
        return self.start(name, *command("worker"), FORBIDDEN_FOLDER=str(self.home), **own)

    def start_second_api(self, name):
        """With a home of its own. Like all of a store's APIs, it has the same data root."""
        places = "--home", self.folder / name, "--data-root", self.home / "data"
        self.start(name, *command("serve", "--no-worker", "--port", port := free_port(), *places))
        wait_for(lambda: listening(port), "the second API")
        return httpx.Client(base_url=f"http://127.0.0.1:{port}/api/v1", timeout=120, trust_env=False)

    def lose(self, name):
        """The machine vanishes, with its disk."""
        self.kill(name)
        wait_for(lambda: not self.living("retentia job"), "its job to end itself")
        shutil.rmtree(self.folder / name)

    def working(self, *names):
        """Which of these machines have a job."""
        return [name for name in names if any((self.folder / name).glob("cache/work/*/log.txt"))]

    def model_job(self, path, **request):
        """Posts to MODEL/ACTION, and waits until the job is completed."""
        job = self.client.post(f"/models/{path}", json=request).raise_for_status().json()
        return self.completed(path.partition("/")[0], job["id"])

    def completed(self, model, job_id):
        def ended():
            job = self.client.get(f"/models/{model}/jobs/{job_id}?wait=10").json()
            return job["status"] not in ("queued", "running") and job

        job = wait_for(ended, "the model's job", 300)
        assert job["status"] == "completed", job
        return job

    @property
    def trespasses(self):
        return (self.folder / "trespasses").read_text() if (self.folder / "trespasses").exists() else ""
