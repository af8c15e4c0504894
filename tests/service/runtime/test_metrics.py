from uuid import uuid4

from tests.service.servers import applications, samples


def test_ids_and_unknown_names_add_no_series(api):
    def wander(times):
        for _ in range(times):
            for path in ("/explain/{}", "/audit/{}", "/models/{}", "/v2/models/{}/ready", "/{}"):
                api.get(path.format(uuid4()))
            api.predict(model=str(uuid4()))
        samples(api)
        return samples(api).keys()

    assert wander(1) == wander(17)


def test_decisions_and_overturns_are_counted_once(api):
    before = samples(api)
    for _ in range(2):
        decisions = api.decide(applications(200)[0], headers={"Idempotency-Key": "counted"})
    after = samples(api)

    def rise(name):
        return after[name] - before.get(name, 0)

    assert rise('truthserum_decisions_total{model="credit",version="1"}') == 200
    overturned = sum("verdict" in decision["overturned_by"] for decision in decisions)
    assert rise('truthserum_overturns_total{by="verdict",model="credit",version="1"}') == overturned > 0
