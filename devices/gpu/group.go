package gpu

import "github.com/gradbook/gradbook/devices"

// grouped calls the driver, if that is a devices.Grouper.
func (d *Device) grouped(f func(devices.Grouper) error) error {
	g, ok := d.driver.(devices.Grouper)
	if !ok {
		return devices.ErrDeclined
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return f(g)
}

// NewGroup implements devices.Grouper.
func (d *Device) NewGroup() (name []byte, err error) {
	err = d.grouped(func(g devices.Grouper) (err error) {
		name, err = g.NewGroup()
		return err
	})
	return name, err
}

// JoinGroup implements devices.Grouper.
func (d *Device) JoinGroup(name []byte, rank, size int) error {
	return d.grouped(func(g devices.Grouper) error { return g.JoinGroup(name, rank, size) })
}

// SumOverGroup implements devices.Grouper.
func (d *Device) SumOverGroup(v devices.View) error {
	return d.grouped(func(g devices.Grouper) error { return g.SumOverGroup(v) })
}
