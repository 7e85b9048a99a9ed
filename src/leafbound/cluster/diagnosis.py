"""What limits a sharded regressor. Its first shard shows the noise, and the others what they add to that one."""

from leafbound.cluster.model import ShardedModel
from leafbound.results.diagnosis import Diagnosis, diagnose
from leafbound.results.findings import found
from leafbound.results.outlook import Gain, outlook

_ROWS_COMPARED = 32_768


def diagnose_shards(model: ShardedModel) -> Diagnosis:
    """Twice the rows would come as twice the shards, which halves the variance and leaves the bias."""
    first, shards = model.first(), len(model.files)
    alone, rows = outlook(first), first.sample.leading(_ROWS_COMPARED)
    own, together = (
        first.sample.y[: rows.size, 0] - fit for fit in (first.blend.out_of_bag[: rows.size, 0], model.predict(rows))
    )
    mse = max(alone.mse - float(first.sample.mean(own**2 - together**2)), 0.0)
    noise, (low, high) = min(alone.noise, mse), alone.noise_range
    sampling = min(alone.sampling / shards, mse - noise)
    gain, most = (part / (mse or 1) for part in (sampling / 2, mse - min(low, mse)))
    ahead = alone._replace(
        mse=mse,
        noise=noise,
        noise_range=(min(low, noise), high),
        sampling=sampling,
        lead=max(alone.lead - (alone.mse - mse), 0.0),
        doubling_gain=Gain(gain, 0.0, min(3 * gain, most)) if shards > 1 else alone.doubling_gain,
    )
    larger = found("fewer_shards", gain=min(alone.doubling_gain.estimate, most))
    return diagnose(first, ahead, [larger] if shards > 1 else [])
