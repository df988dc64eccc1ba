from ssl_mnist.app.inventory import Inventory
from ssl_mnist.io.collection import ImageCollection


def create_listing(*names):
    return ImageCollection.from_files(names)


def test_indices_survive_added_moved_removed_and_restored_files():
    inventory = Inventory(create_listing("b.png", "c.png", "d.png"))
    inventory = inventory.with_listing(create_listing("a.png", "d.png", "x/b.png"))
    assert inventory.collection.names == ["x/b.png", "c.png", "d.png", "a.png"]
    assert inventory.missing == {1}
    assert sorted(inventory.random_order) == sorted(inventory.audit_order) == [0, 2, 3]
    inventory = inventory.with_listing(create_listing("c.png"))
    assert (inventory.names, inventory.missing) == ({"c.png"}, {0, 2, 3})


def test_audit_has_a_backlog_until_it_samples_the_new_images_too():
    names = [f"{index}.png" for index in range(2000)]
    before = Inventory(create_listing(*names[:1000]))
    after = before.with_listing(create_listing(*names))
    audit_labels = ["cat" if index in before.audit_order[:100] else "" for index in range(2000)]
    assert before.count_audit_backlog([""] * 1000, audit_labels) == 0
    backlog_count = after.count_audit_backlog([""] * 2000, audit_labels)
    assert 60 < backlog_count < 140
    queue = [index for index in after.audit_order if not audit_labels[index]]
    assert min(queue[:backlog_count]) >= 1000
