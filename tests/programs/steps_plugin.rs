//! A library for `steps load`, with a generic helper that allocates for two lines.

type Allocate = extern "C" fn(*mut u64, usize) -> i32;

struct Pool(Allocate);

impl Pool {
    fn get_block<T>(&self, count: usize) {
        let mut block = 0;
        assert_eq!((self.0)(&mut block, count * std::mem::size_of::<T>()), 0);
    }
}

fn set_up(pool: &Pool) {
    pool.get_block::<f32>(1024); // first block
    pool.get_block::<f64>(1024); // second block
}

#[no_mangle]
pub extern "C" fn plugin_allocate(allocate: Allocate) -> i32 {
    set_up(&Pool(allocate));
    0
}
