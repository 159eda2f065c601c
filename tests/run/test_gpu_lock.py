import uuid

from validator.run.gpu_lock import lock_gpu


def test_a_second_job_waits_for_the_gpu_until_the_first_leaves():
    gpu, waits = str(uuid.uuid4()), []
    first = lock_gpu(gpu, lambda: waits.append("first"))

    def waiting():
        waits.append("second")
        if len(waits) == 3:
            first.close()

    with lock_gpu(str(uuid.uuid4()), lambda: waits.append("another GPU")), lock_gpu(gpu, waiting):
        assert waits == ["second"] * 3
