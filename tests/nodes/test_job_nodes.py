from datamgr.guarding.environment import job_nodes


def test_every_group_of_a_heterogeneous_slurm_job_names_nodes():
    groups = {"SLURM_JOB_NODELIST_HET_GROUP_0": "cpu1", "SLURM_JOB_NODELIST_HET_GROUP_1": "gpu[08-09]"}
    assert job_nodes(groups) == ["cpu1", "gpu08", "gpu09"]


def test_lsfs_counts_of_cores_are_not_nodes():
    assert job_nodes({"LSB_MCPU_HOSTS": "gpu1 4 gpu2 16 "}) == ["gpu1", "gpu2"]
