! A library for `steps load`, with a helper in a module that allocates for two lines.
module blocks
  use iso_c_binding
  abstract interface
    integer(c_int) function allocator(block, bytes) bind(c)
      import
      integer(c_intptr_t) :: block
      integer(c_size_t), value :: bytes
    end function
  end interface
  procedure(allocator), pointer :: device_allocator
contains
  subroutine Get_Block(bytes)
    integer :: bytes
    integer(c_intptr_t) :: block
    if (device_allocator(block, int(bytes, c_size_t)) /= 0) stop 1
  end subroutine
end module

module solver
  use blocks
contains
  subroutine set_up()
    call get_block(4096) ! first block
    call get_block(8192) ! second block
  end subroutine

  integer(c_int) function plugin_allocate(given) bind(c)
    type(c_funptr), value :: given
    call c_f_procpointer(given, device_allocator)
    call set_up()
    plugin_allocate = 0
  end function
end module
