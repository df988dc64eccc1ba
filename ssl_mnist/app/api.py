"""The JSON API that the page calls. Pydantic validates each body against a method's signature."""

import json
import threading
from typing import Annotated, Any

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError, ValidationInfo
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from ssl_mnist.app import grids
from ssl_mnist.app.jobs import JobName
from ssl_mnist.app.label_store import LabelChange
from ssl_mnist.app.page_state import Json, serialize_map, serialize_state
from ssl_mnist.app.session import LabelingSession, StoreName
from ssl_mnist.base.errors import UserError, format_error


def _check_index(index: int, info: ValidationInfo[int]) -> int:
    """Check an image index against the validation context, which is the number of images."""
    if not 0 <= index < info.context:
        raise ValueError(f"no such image: the index must be in [0, {info.context}), not {index}")
    return index


type ImageIndex = Annotated[int, AfterValidator(_check_index)]


class Api:
    """Each public method is `POST api/NAME`. Its parameters are the keys of the JSON body."""

    def __init__(self, session: LabelingSession) -> None:
        self._session = session

    def get_state(self, visible_indices: list[ImageIndex]) -> Json:
        self._session.synchronize_state()
        return serialize_state(self._session, visible_indices)

    def get_grid(self, kind: grids.GridKind, group: str) -> Json:
        """Return the images of `group` or, if it does not exist, of the first group."""
        sizes, list_members = grids.build_grids(self._session)[kind]
        group = group if group in sizes else next(iter(sizes), "")
        return {"group": group, "indices": list_members(group) if group else []}

    def get_map(self) -> Json | None:
        self._session.mapper.request_update()
        return serialize_map(self._session)

    def search_by_text(self, text: str) -> list[int] | None:
        return grids.search_by_text(self._session, text)

    def search_by_images(self, indices: list[ImageIndex]) -> list[int] | None:
        return grids.search_by_images(self._session, indices)

    def search_by_class(self, name: str) -> list[int] | None:
        return grids.search_by_class(self._session, name)

    def get_class_members(self, name: str) -> Json:
        return {key: store.find_indices(name) for key, store in self._session.stores.items()}

    def add_class(self, name: str) -> str:
        return self._session.add_class(name)

    def rename_class(self, name: str, new_name: str) -> None:
        self._session.rename_class(name, new_name)

    def set_labels(self, store: StoreName, changes: list[tuple[ImageIndex, str, str]]) -> list[int]:
        return self._session.set_labels(store, list(map(LabelChange._make, changes)))

    def set_confirmed(self, indices: list[ImageIndex], is_confirmed: bool) -> None:
        self._session.set_confirmed(indices, is_confirmed)

    def set_skipped(self, indices: list[ImageIndex], is_skipped: bool) -> None:
        skipped = self._session.skipped_indices
        (skipped.update if is_skipped else skipped.difference_update)(indices)

    def clear_skipped(self) -> None:
        self._session.skipped_indices.clear()

    def resolve_lost_labels(
        self, store: StoreName, restored: list[ImageIndex], discarded: list[ImageIndex]
    ) -> None:
        self._session.stores[store].restore_lost_labels(restored)
        self._session.stores[store].discard_lost_labels(discarded)

    def set_max_error(self, max_error: Annotated[float, Field(gt=0, lt=1)]) -> None:
        self._session.settings.update_values(max_error=max_error)

    def retry_workers(self) -> None:
        for worker in self._session.workers:
            if worker.failures:
                worker.retry_update()

    def start_job(self, job: JobName) -> None:
        self._session.start_job(job)

    def stop_jobs(self) -> None:
        self._session.job_manager.stop_jobs()


def build_api_routes(session: LabelingSession) -> list[Route]:
    """Return a route for each method of `Api`. A lock serializes the calls.

    A malformed body is answered with 400, and a `UserError` or `OSError` with 409. Both responses
    are `{"error": MESSAGE}`.
    """
    api, lock = Api(session), threading.Lock()

    def call_method(method: TypeAdapter[Any], body: bytes) -> tuple[int, Any]:
        try:
            with lock:  # validating a callable's arguments also calls it
                return 200, method.validate_json(body, strict=True, context=len(session.collection))
        except ValidationError as error:
            details = error.errors()[0]
            field = ".".join(map(str, details["loc"])) or "body"
            return 400, {"error": f"Invalid request: {field}: {details['msg']}"}
        except (UserError, OSError) as error:
            return 409, {"error": format_error(error)}

    def build_route(name: str) -> Route:
        method: TypeAdapter[Any] = TypeAdapter(getattr(api, name))

        async def serve_request(request: Request) -> Response:
            status, result = await run_in_threadpool(call_method, method, await request.body())
            # JSONResponse cannot encode the surrogates of a path that is not valid UTF-8.
            return Response(json.dumps(result), status, media_type="application/json")

        return Route(f"/api/{name}", serve_request, methods=["POST"])

    return [build_route(name) for name in vars(Api) if not name.startswith("_")]
